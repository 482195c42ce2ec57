const char* name() { return NAME; }
