"""What the streamer reports: status snapshots, milestone times and traces."""
