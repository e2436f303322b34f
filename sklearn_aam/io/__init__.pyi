from ._frames import read_frames as read_frames
from ._pixels import iter_images as iter_images
from ._pixels import read_image as read_image
from ._shapes import read_landmarks as read_landmarks
