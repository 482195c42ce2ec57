project = "Examples"
extensions = ["litcuda.sphinx"]
html_theme = "furo"
myst_enable_extensions = ["dollarmath"]
html_math_renderer = "mathml"
