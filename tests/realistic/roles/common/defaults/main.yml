folders: [etc, log, srv]
