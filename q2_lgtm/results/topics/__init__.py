"""The parts of a topic model, and what is found with one. The model is in `../topic_model.py`."""
