"""The embedded runtime: the programs and servers that `turnout dev` runs beside itself."""
