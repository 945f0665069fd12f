"""The compiler's front end over every HIP source."""
