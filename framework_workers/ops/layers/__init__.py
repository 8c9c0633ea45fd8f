"""Dense layers, embeddings, encodings and dropout."""
