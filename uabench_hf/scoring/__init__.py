"""The statistics of both halves, as pure functions of rows. Every score is a fraction.

A group is the rows that are not independent of each other: those of one source, recording, vessel
or site. Intervals and tests vary whole groups, and never single rows.

measures      what each score's name means
intervals     a score's 95% interval
significance  the paired test of a difference, and Holm's correction
labels        all of those for a classifier's predictions
drawn_labels  the same for a mean over draws of a few training groups
curves        ROC, DET, average precision and calibration, from each class's scores
verdict       yes, no, the data cannot tell, or no test was possible
"""
