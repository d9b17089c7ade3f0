"""Search by meaning: the model, its vectors and their index. Only a call imports the libraries of the extra."""
