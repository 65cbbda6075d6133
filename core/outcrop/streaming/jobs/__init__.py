"""Schedule tile jobs and background jobs, and run them on the worker threads."""
