"""The numbered positions and symbols, and their vectors, that encoders and decoders work on."""
