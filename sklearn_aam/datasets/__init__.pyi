from ._synthetic import make_faces as make_faces
