"""One module or package for each rule."""
