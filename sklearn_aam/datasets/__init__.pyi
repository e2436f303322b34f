from ._photographs import load_imm as load_imm
from ._photographs import load_london as load_london
from ._synthetic import make_faces as make_faces
