from setuptools import setup

# The metadata is in pyproject.toml. Where file names ignore case, build/ would be the file BUILD.
setup(options={"build": {"build_base": ".build"}})
