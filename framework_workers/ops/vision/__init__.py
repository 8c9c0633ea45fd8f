"""Object detection: boxes, regions of interest, suppression and YOLO."""
