"""Programs that talk to a node: chat, demo, playback and the test harness."""
