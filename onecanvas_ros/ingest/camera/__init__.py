"""One camera's messages into frames: sync, decode, rectify and choose keyframes."""
