"""The radio map as a survey: fingerprints between the labelled places, and a Markov chain over them.

A few thousand frames from a real radio are too few for the network, and enough for this.
"""

from trackers.radiomap.survey.fitting import fit_survey
from trackers.radiomap.survey.track import Survey, SurveyTrack

__all__ = ["Survey", "SurveyTrack", "fit_survey"]
