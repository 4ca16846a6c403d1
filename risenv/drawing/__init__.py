"""What plots and rendered frames share: their look, and the plan of a site."""
