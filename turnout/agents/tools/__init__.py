"""The tools that an agent can call: finding, permitting and running them."""
