"""Steering a RIS or a DMA: from an action to the elements' weights, and from those to a rate."""
