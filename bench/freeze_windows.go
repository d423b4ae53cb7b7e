package main

import "os"

// freeze is nil, since Windows has no signal that stops a process without ending it.
var freeze os.Signal
