"""Small ReLU networks: trained in torch, served in numpy."""
