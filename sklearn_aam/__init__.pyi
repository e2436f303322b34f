from . import datasets as datasets
from . import exceptions as exceptions
from . import frames as frames
from . import io as io
from . import limits as limits
from . import schemes as schemes
