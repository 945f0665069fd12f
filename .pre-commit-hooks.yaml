- id: patchkit-scan
  name: patchkit scan
  description: Finds what this commit would break in the HIP build. It needs no ROCm and no AMD card.
  entry: patchkit scan . --since HEAD
  language: python
  pass_filenames: false
  files: (\.(cu|cuh|h|cmake)|CMakeLists\.txt)$
