"""Reading and writing files: photos, species tables, annotations, results and models."""
