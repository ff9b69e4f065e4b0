"""What features ask of outside services. Each folder of `turnout/integrations` plays some of these roles."""
