"""What is known of a species without a photo."""
