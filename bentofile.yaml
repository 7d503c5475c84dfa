# `bioensemble package MODEL` builds from this file, in a folder that holds only the code's copy.
# From a checkout with the project installed:  BIOENSEMBLE_MODEL=/path/to/model bentoml serve .
service: bioensemble.service.app:Classifier
include: # The default would copy everything beside this file, secrets too.
  - /bioensemble_bento/
python:
  lock_packages: false
  packages: # What scoring needs, which leaves out torch.
    - fastapi>=0.170
    - filelock>=3.16
    - ftfy>=6
    - imagecodecs>=2024.6.1
    - joblib
    - liffile>=2026.2.16
    - nd2>=0.12
    - numba>=0.61
    - numpy>=2
    - onnxruntime-gpu[cuda,cudnn]>=1.28; sys_platform == 'linux' and platform_machine == 'x86_64'
    - onnxruntime>=1.23; sys_platform != 'linux' or platform_machine != 'x86_64'
    - pillow>=11
    - pydantic>=2.12
    - pydantic-settings
    - pydicom>=3
    - pylibCZIrw>=6.1
    - scikit-image>=0.25
    - scikit-learn>=1.8
    - scipy
    - simplejpeg
    - starlette>=1.11
    - threadpoolctl
    - tifffile
    - zarr>=3.1
envs: # For a container, whose own loopback nobody can reach. The start is refused without a key.
  - name: BENTOML_HOST
    value: 0.0.0.0
