project = "Examples"
extensions = ["litcuda.sphinx"]
html_theme = "furo"
