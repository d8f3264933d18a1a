dependencies: [extra]
