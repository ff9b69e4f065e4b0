"""`make chaos`: kill everything in turn under load, then check from outside that nothing was lost."""
