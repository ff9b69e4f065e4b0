"""Who is calling, and what their workspace is connected to."""
