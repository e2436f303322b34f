from . import datasets as datasets
from . import exceptions as exceptions
from . import frames as frames
