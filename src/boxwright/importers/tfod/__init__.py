"""Models of the TensorFlow Object Detection API, read without TensorFlow."""
