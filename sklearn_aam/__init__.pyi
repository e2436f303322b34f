from . import exceptions as exceptions
from . import frames as frames
