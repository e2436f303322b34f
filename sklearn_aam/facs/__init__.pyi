from ._events import find_events as find_events
from ._pain import PSPI_AUS as PSPI_AUS
from ._pain import pspi as pspi
from ._pain import pspi_distribution as pspi_distribution
from ._pain import summarize_pain as summarize_pain
from ._time import smooth as smooth
