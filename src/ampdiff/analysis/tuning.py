"""The thresholds that decide what a trace is said to show and how it is judged, each with its reason.

`docs/method.md` says where each is used. Limits of size, and constants of one formula, stay beside their code.
"""

# Episodes

#: Two stretches are different episodes if their mean or their lowest level differs by this factor. A real
#: modem's floor wanders by half within one run.
EPISODE_CONTRAST = 2.0
#: In less time than this there is one event, and no routine to change.
SHORTEST_STORY_S = 5.0
SHORTEST_EPISODE_S = 1.0
#: A slow meter needs this many samples to show that a stretch holds its level.
FEWEST_EPISODE_SAMPLES = 8
#: A stretch ends where a pause is this many times any inside it. Wakes that come by chance do that about once in
#: 2,000 pauses.
ENDING_PAUSE = 3.0
#: What lies beside it lasts this many of its pauses, so that a few missed wakes are no episode.
NEIGHBOUR_PAUSES = 5.0
#: Stretches within this factor of one another's length are occurrences of one thing.
ALIKE_LENGTH = 4.0
#: What comes more often than this is part of a routine, and belongs in its long-run average.
MOST_OCCURRENCES = 2
#: A stretch keeps a routine of its own if it both wakes and rests in each of this many slices. A modem's eight
#: pagings after a connection do not count.
ROUTINE_SLICES = 16
#: To rest is to fall by this factor from the peak. Ripple on a plateau does not.
ROUTINE_SWING = 4.0
#: Without such a routine, it is awake for this share of the time at least, unlike two wakes that fell together.
DENSE_SHARE = 0.2
#: The routine fills this share of the time after start-up, so that a short lull is not taken for it.
ROUTINE_SHARE = 0.1
#: Joining a network can take minutes. What lasts longer, or for most of the capture, is a way of running.
LONGEST_STARTUP_S = 300.0
LONGEST_STARTUP_SHARE = 0.5
#: What an unpowered target reads through a meter's offset, such as a PPK2's 0.8 µA.
OFF_A = 1.5e-6
#: A meter for larger currents has a larger offset: this share of the level at which the device later rests.
OFF_SHARE = 1e-4

# Activities and the digest

#: With fewer occurrences than this, an activity's period and spread are unknown.
REPEATED = 3
#: A run is too short if wakes that were not repeated add this share of its average.
SELDOM_SHARE = 0.1
#: With fewer wakes than this there is no routine to depart from.
ROUTINE_WAKES = 8
#: The least step or drift of a floor that is reported. Temperature moves it by less within a run.
LEAST_SHIFT = 0.05
#: A wake is unusual if it costs this many times the usual, as a retry does, and is among this share of them at most.
COSTLY_WAKE = 2.0
COSTLY_SHARE = 0.125

# Stages

#: Neighbouring stages differ in level by this share of the higher. A supply's sag or a busier loop does less.
STAGE_CONTRAST = 0.12
#: A cut between stages moves this share of the wake's charge. Noise, spikes and ripple's crests move less.
STAGE_CHARGE = 0.005
#: Stages that move less still catch the eye if they are plainly apart, and last this share of the wake.
STAGE_TIME = 0.015
#: From this many like crests on a beat it is ripple. Three are Bluetooth's advertising channels.
RIPPLE_CRESTS = 4
#: With fewer samples in a wake, a longer stage cannot be told from a higher one.
STAGE_SAMPLES = 5
#: Nobody draws more.
MOST_STAGES = 14
#: A wake is a variant if its charge is this share from the usual, and far outside the others' scatter.
VARIANT_CHARGE = 0.15
#: A stage is blamed only if it changed by this share of itself, and that of the wake. Less is timing and sag.
LEAST_STAGE_CHANGE = 0.03
LEAST_WAKE_CHANGE = 0.01
#: How often unchanged firmware may have any stage blamed, shared among its stages as Bonferroni does.
FALSE_BLAME = 0.01

# Verdicts

#: How far two runs of one firmware differ for reasons that neither run shows (a standard deviation).
RUN_DRIFT = 0.0085
#: How far one wake or start-up may be from the next, where only one was seen. A real modem's start-ups differ by
#: 10%, with a long tail.
LONE_SPREAD = 0.2
#: What was seen once may come never again, or up to twice as often.
ONE_OFF_SPREAD = 0.55
#: From this many runs on, their own scatter replaces the allowances for what one run cannot show.
ENOUGH_RUNS = 3
#: `same` covers every episode that holds this share of either side's charge.
LARGE_PART = 0.05
#: Batch means are taken over this many batches: enough to show a spread, and each long beside the noise's memory.
BATCHES = 16
#: Batches whose lag-1 autocorrelation passes this are wandering. Independent ones do so one time in ten.
WANDERING = 0.3

# A bench's history

#: From this many comparable runs on, their scatter replaces every allowance.
HISTORY_RUNS = 8
#: A run of unchanged firmware lies within the band this often. A nightly gate then fails falsely about once a year.
BAND_CONFIDENCE = 0.995
#: No bench repeats better than this, though a few replays of one file may seem to.
LEAST_SCATTER = 0.0015
#: Runs wander if their variance passes that of successive differences by this many standard errors. Wander is
#: allowed up to this many times the noise, so that a history of small steps cannot excuse a large one.
WANDER_EVIDENCE = 3.0
MOST_WANDER = 1.5
#: No real bench's runs are independent, though it takes dozens of them to show it.
LEAST_WANDER = 0.3
#: A change is lasting once this many runs show it. Two odd nights in a row do happen.
LASTING_RUNS = 3
#: A step of a trend stands this many standard errors clear. Lower, a real modem's start-up has steps that nobody made.
STEP_ERRORS = 3.2
#: Several steps below this share, up and down, are wander. A real modem's floor moves by 7% over some weeks.
WANDER_STEP = 0.08
#: A lasting shift within the band stops a pass from the first of these standard errors on, and fails from the second.
SUSPECT_SHIFT = 3.5
SURE_SHIFT = 4.2
#: A steady current below this is a device asleep, whose wakes may not have come yet. A running processor takes more.
ASLEEP_A = 0.4e-3
#: A retry costs at most this many typical wakes, and comes with at most this share of them.
RETRY_COST = 5.0
RETRY_SHARE = 0.35

# Readings that cannot be true

#: With less of the time than this covered, the gaps may hide what matters.
LEAST_COVERAGE = 0.9
#: False readings spoil a figure once they hold this share of the charge. One inrush sample does not.
FALSE_SHARE = 0.01
#: A flat top is a clip if it holds this share of the time.
CLIPPED_SHARE = 0.005
#: A floor is clearly negative below this. A PPK2's zero is good to 0.2 µA.
NEGATIVE_FLOOR_A = 0.5e-6
