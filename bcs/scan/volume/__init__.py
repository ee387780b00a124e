"""The reader of files that contain one voxel array: NIfTI, Analyze, NRRD and MetaImage."""
