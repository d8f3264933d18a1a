"""--worker: has other machines run the play, through ansible-runner's own streams."""
