"""The linear algebra behind the Laplacian and factor measures. Arrays in, arrays out."""
