"""The parts of `bump` that deal with the user's recipe, work folder and terminal."""
