from platewise.handlers.triton import TritonPythonModel
