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
#: What comes more often than this is part of a routine, and belongs in its long-run average. At no set time, as a
#: phone connects to a tag, it may come that often.
MOST_OCCURRENCES = 2
MOST_VISITS = 8
#: Visits come from a timer if their intervals, or the pauses between them, scatter by less than this share.
TIMER_SCATTER = 0.06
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
#: The deepest shutdown of a processor, or a timer that cuts its power, draws this much. Less is no sleep.
LEAST_SLEEP_A = 20e-9
#: A meter for larger currents has a larger offset: this share of the level at which the device later rests.
OFF_SHARE = 1e-4
#: The mean of a few seconds of its noise may reach this share.
NOISY_OFF_SHARE = 1e-3
#: The rungs of both ladders are closer than the contrast and the pause that must lie between two of them.
LADDER_RUNG = 1.5
#: The lowest level of a stretch is this percentile of its cells, which ringing does not reach.
LOW_PERCENTILE = 10
#: Noise reaches this many times as far above the median as that percentile lies below it: about 4 sigma.
NOISE_REACH = 3.0
#: The median of this many slices' means leaves out a rare event or two.
USUAL_SLICES = 5
#: With no power, no cell's noise reaches this many times the most that the meter's offset may be.
OFF_NOISE = 3.0
#: A stretch like the later ones ends start-up if it lasts this share of the time that has passed since power-on.
SETTLED_SHARE = 0.5
#: A start-up may still be dying down until it has been followed for this many times its own length. A modem pages
#: for longer than it took to connect.
SETTLING_STARTUPS = 2.0
#: A steady beat shows sooner that it has settled, but not in less time than a modem stays connected after a packet.
SHORTEST_SETTLED_S = 15.0
#: So does a rest longer than this, since a connected modem is paged at least every 2.56 s.
LONGEST_PAGING_S = 4.0
#: Joining a network takes more than this on average, and a Bluetooth connection less.
ATTACH_A = 2e-3
#: No rest fills this share of it. One that does is the sleep after a single wake.
ATTACH_REST_SHARE = 0.2
#: A floor below this has nothing left to switch off, and is no stage of a start-up.
DEEP_SLEEP_A = 10e-6
#: A start-up too brief to be an episode ends within this share of the capture, and with nothing after it takes less
#: than that share of the charge.
BRIEF_STARTUP_TIME = 1 / 3
BRIEF_STARTUP_CHARGE = 0.25

# Floor and wakes

#: Noise reaches this many standard deviations above the floor. An hour has 360,000 bins, of which one may pass it.
WAKE_SIGMAS = 5.0
#: Levels are a slow tail, as of a capacitor, if they spread this many times as far as their steps from bin to bin,
#: and that many times as far up as down.
SLOW_NOISE = 3.0
TAIL_SKEW = 1.3
#: A wake stands this share above the floor at least, which drift within a run does not.
WAKE_CONTRAST = 0.1
#: It also clears this many of the meter's steps, since a quiet reading flickers by one either way.
WAKE_STEPS = 2.5
#: A floor hums if a sine at the mains' frequency explains this share of its lower half. Pure hum gives 0.84.
HUM_SHARE = 0.5
#: Between wakes in step with the mains, a sine and a tail may miss by this share of the hum, which has harmonics.
HUM_MISFIT = 0.1
#: Taking it out leaves the floor less than this many times as steep. Its harmonics may leave it as steep as it was.
HUM_STEEPER = 1.25
#: Once it is taken out, this share of it may be left: its harmonics, and what the fit missed beside a wake.
HUM_LEFT = 0.6
#: Where it jumped, the troughs left are this many times as deep as most, and their crests match within this factor.
HUM_JUMP = 2.0
#: A tail falls this many times as far in the first half of a rest as in the second. Hum, down to its trough, gives 2.4.
TAIL_SLOWING = 3.0
#: A tail that reaches the next wake falls by this many standard errors, where a floor's noise gives less.
TAIL_EVIDENCE = 4.0
#: A level that holds for less of the time than this is a dip, not the floor.
LEAST_FLOOR_SHARE = 0.04
#: A dip this many times below a running level may be sleep. No ripple or idle state reaches so far.
DEEP_DIP = 20.0
#: The floor is followed as it drifts over stretches of this many bins.
DRIFT_BINS = 3000
#: A regulator's pulse, or a crest of hum, lasts this many bins or this time at most, and comes more often than this.
PULSE_BINS = 3
PULSE_HZ = 2.5
PULSE_S = 0.02
#: Fewer pulses than this are no pattern. Once there is one, pulses up to this many times its charge belong to it.
FEWEST_PULSES = 5
PULSE_CHARGE_SPREAD = 2
#: A regulator's refresh pulse carries no more than this charge. A pulse below this height is too weak to be a
#: processor running, unless it lasts as long as that.
REFRESH_PULSE_C = 0.5e-6
REFRESH_A = 20e-6
WEAK_PULSE_S = 0.1
#: Behind a large capacitor a pulse may carry this much: 100 µF, topped up by 50 mV. Only its shape then shows it.
LARGEST_REFRESH_C = 5e-6
#: It peaks within this time, in which no processor wakes and does as much work.
REFRESH_RISE_S = 50e-6
#: Nine tenths of it pass in so many times its charge over its peak: 2.3 for an exponential, 0.9 for a plateau.
REFRESH_DECAYS = (1.6, 2.8)
#: A burst of switching may draw it out to this length, which a processor's briefest wake has too.
REFRESH_BURST_S = 0.2e-3
#: A plateau under the hum is looked for among at least this many smoothed values, and must fill that many of them.
FAINT_SEARCH = 20
FAINT_PLATEAU = 3
#: A pause is a dip inside one wake if the usual sleep is this many times as long. That is the sleep below which this
#: share of all the time asleep is spent.
DIP_FACTOR = 8
USUAL_SLEEP_SHARE = 0.75
#: An interval of this many periods has skipped a turn.
SKIPPED_TURN = 1.5
#: From this many bins on a wake is a plateau, on which others may ride.
PLATEAU_BINS = 20
#: Riders stand this many times as high as their plateau, match others' charge to within that factor, and leave it
#: this share of its own.
RIDER_HEIGHT = 1.5
RIDER_LIKENESS = 4 / 3
PLATEAU_KEEPS = 0.1
#: A lone wake at an end of the data may be a risen floor if it fills this share of the time.
LASTING_SHARE = 0.1
#: It is one if this many of the usual wakes go on over it.
RISEN_FLOOR_WAKES = 5
#: With fewer bins than this, a capture is read in finer ones.
FEWEST_BINS = 200
#: So it is if its wakes come within this many bins of one another.
CLOSE_WAKE_BINS = 16
#: A bin of less than this share of the usual width is too noisy to stand alone.
STUB_BIN = 0.7
#: A floor is full of wakes if its bins reach this many times as far up as down.
CROWDED_SKEW = 1.5
#: It may be if the lowest quarter of its readings spans less than this share of its swing. A sine's spans 14%.
FLAT_BOTTOM = 0.05
#: So many wakes with no beat, that take this share of all the wakes' charge, are better averaged in batches.
SCATTERED_WAKES = 30
SCATTERED_SHARE = 0.9
#: A lone wake with less than this share of the largest one's charge is a speck of noise.
SPECK_SHARE = 1e-4
#: A wake that does not double the floor stands out if it adds as much as this share of it would in that time, or
#: keeps a beat. Anything less is the floor's own noise.
BUMP_SHARE = 0.15
BUMP_S = 0.5
#: Nor is a brief bump of that height, if it is this many times the floor's noise. A computer's chores are less.
CLEAR_BUMP = 30.0
#: It must also add this share to the charge, which a running modem's stray blips do not.
CLEAR_SHARE = 0.001
#: Floors within this share of one another are one level that wanders.
ONE_LEVEL = 0.2
#: A lasting step of the floor may come earlier or later in the next run, by this share of the shorter side.
STEP_TIMING = 0.25

# Kinds of wake

#: With fewer occurrences than this, an activity's period and spread are unknown.
REPEATED = 3
#: A run is too short if wakes that were not repeated add this share of its average.
SELDOM_SHARE = 0.1
#: With fewer wakes than this there is no routine to depart from.
ROUTINE_WAKES = 8
#: Kinds are apart by at least this factor in charge, peak or length, with next to nothing between them.
KINDS_APART = 1.3
#: A valley between two kinds is this many times lower than both.
VALLEY_DEPTH = 15
#: Peaks and lengths vary more than charges, and must lie this many times as far apart. Where a wake falls among the
#: bins blurs its length by that many.
PEAK_SPREAD = 1.3
LENGTH_SPREAD = 1.5
LENGTH_BLUR_BINS = 4
#: A wake that an end of the data cuts is whole if it has this share of its kind's least charge.
WHOLE_WAKE = 0.97
#: Groups within this factor in charge may be one kind, if they keep one beat between them.
ONE_KIND_CHARGE = 3
#: A group with less jitter than this has a clock of its own, and is a kind of its own if its charge differs by that
#: factor.
OWN_CLOCK = 0.1
OWN_CHARGE = 4 / 3
#: Wakes that differ by one sample have the same peak, to within this factor.
SAME_PEAK_FACTOR = 1.1
#: A wake is on time within this share of its period, and a kind keeps a beat if that share of its wakes are.
ON_TIME = 0.3
BEAT_SHARE = 0.7
#: With less jitter than this, many wakes are one clock's, even if a larger activity hides some.
CLOCKLIKE = 0.12
#: Up to this many wakes come in a train, as receive windows follow a packet. That takes more than so many trains,
#: and makes the beat as many times as regular.
LONGEST_TRAIN = 8
TRAIN_EVIDENCE = 4
#: A kind has stopped once it is silent for this many of its latest intervals.
STOPPED_PERIODS = 3.5
#: It came for only a part of the time if it is absent from an end for this many periods, and that many standard
#: deviations.
ABSENT_PERIODS = 2.2
ABSENT_SIGMAS = 3
#: A wake that takes hold and never ends may do so this share earlier or later in another run.
STUCK_SPREAD = 0.25
#: A rate is never less sure than this many times a Poisson count's error.
CHANCE_BOUND = 1.1
#: Samples often miss the top of a brief wake, so its peak is this percentile of them.
BRIEF_PEAK_PERCENTILE = 90
#: A wake's length leaves out what is under this share of its height, or within that factor of the noise beside it,
#: and that share of its charge at each end.
EDGE_HEIGHT = 0.02
EDGE_NOISE = 1.2
EDGE_CHARGE = 0.0005

# The digest

#: The least step or drift of a floor that is reported. Temperature moves it by less within a run.
LEAST_SHIFT = 0.05
#: A wake is unusual if it costs this many times the usual, as a retry does, and is among this share of them at most.
COSTLY_WAKE = 2.0
COSTLY_SHARE = 0.125
#: A step of a level stands this many times clear of the noise. Among 256 blocks, less happens by chance.
STEP_NOISE = 7
#: A smaller change of period is within a sloppy timer's jitter.
LEAST_PERIOD_SHIFT = 0.25
#: The wakes on each side of it keep their period to within this share.
STEADY_PERIOD = 0.15
#: Two episodes' floors differ from this factor on. Under dense wakes a floor is known less well than a step needs.
NEW_FLOOR = 1.3
#: Between wakes that come this close, a board's capacitors may still be charging, and pass for a higher floor.
SETTLING_S = 0.1
#: In less time than this, a moving level is the meter or a capacitor settling.
SHORTEST_DRIFT_S = 10.0
#: A drift has begun once it has come this share of its way.
DRIFT_BEGUN = 0.15
#: Drift is this many times the scatter of its batches.
DRIFT_EVIDENCE = 4
#: A wake began part way if it was absent for this many periods, and that share of the capture.
BEGAN_PERIODS = 5
BEGAN_SHARE = 0.05
#: One is missed if the interval passes this many periods, and passes one by so many bins and median deviations.
MISSED_PERIODS = 1.6
MISSED_BINS = 3
MISSED_DEVIATIONS = 5
#: A retry peaks within this share of the usual wake.
RETRY_PEAK = 0.25
#: A rare wake is stuck if it lasts this many times as long as a regular one. Unless it never ends, it also lasts
#: longer than sending a message does.
STUCK_LENGTH = 10
STUCK_S = 1.0

# Slow meters

#: Wakes are caught and missed in streaks, so their count varies more than by chance.
STREAKS = 1.5
#: Under this many samples, most wakes have only one.
SINGLE_SAMPLE = 1.5
#: A fast meter seldom reads an instant, or stays in step for long, so its wakes of more samples are not looked at.
FEW_FAST_SAMPLES = 9.5
#: Counted in samples, a wake is on time, or has no rider, within this many: one for luck, and a half for rounding.
SAMPLE_SLACK = 1.5
#: A wake's edges blur if they scatter by this share of its height more than the sleep beside them.
BLURRED_EDGE = 0.1
#: A period may be this many times shorter than any interval that was seen, if that share of them fit it.
MOST_UNSEEN_TURNS = 4
PERIOD_FIT = 0.9
#: A wake of fewer samples than this has no known length or peak. That matters once such wakes take this share of the
#: charge.
SHAPELESS_SAMPLES = 2.5
SHAPELESS_SHARE = 0.1
#: With samples further apart than this, a radio's wake may never be seen.
HIDING_SAMPLE_S = 0.02
#: A meter is coarse for a load of fewer steps than this, since one step is then the tolerance.
COARSE_STEPS = 20
#: A margin of this share of the average is worth a warning.
NOTABLE_ALIASING = 0.03

# Stages

#: Neighbouring stages differ in level by this share of the higher. A supply's sag or a busier loop does less.
STAGE_CONTRAST = 0.12
#: A cut between stages moves this share of the wake's charge. Noise, spikes and ripple's crests move less.
STAGE_CHARGE = 0.005
#: Stages that move less still catch the eye if they have twice that contrast, and last this share of the wake.
STAGE_TIME = 0.015
#: From this many like crests on a beat it is ripple. Three are Bluetooth's advertising channels.
RIPPLE_CRESTS = 4
#: With fewer samples in a wake, a longer stage cannot be told from a higher one.
STAGE_SAMPLES = 5
#: A wake is a variant if its charge is this share from the usual, and far outside the others' scatter.
VARIANT_CHARGE = 0.15
#: With more variants than this share, another run may have another typical wake.
MIXED_WAKES = 0.2
#: A stage is blamed only if it changed by this share of itself, and that of the wake. Less is timing and sag.
LEAST_STAGE_CHANGE = 0.03
LEAST_WAKE_CHANGE = 0.01
#: How often unchanged firmware may have any stage blamed, shared among its stages as Bonferroni does.
FALSE_BLAME = 0.01
#: The crests of ripple keep their spacing and their height to within these factors.
RIPPLE_BEAT = 1.4
RIPPLE_HEIGHT = 1.3
#: Their swing, and a brief pulse's charge, also depend on the trough and on the samples' timing, and so vary more.
RIPPLE_SWING = 1.7
#: The swings of ringing fill no more than this share of the wake each.
RINGING_SHARE = 0.02
#: A step is part of a slope if the cells beside it bridge less than this share of its height.
ABRUPT_STEP = 0.5
#: A piece on the way from one level to another is only their edge, if it is briefer than this share of the wake
#: and itself covers that share of the way.
EDGE_TIME = 0.04
EDGE_RISE = 0.3
#: A piece at the end of a slope is a plateau if it is this many times as long as the next.
RAMP_PLATEAU = 3.0
#: A stray pulse holds less than this share of the wake's charge, and a rest as brief and as low parts it off.
STRAY_SHARE = 0.02
#: One as small as a regulator's may hold this share of a brief wake. More is likely the wake's own first step.
PULSE_SHARE = 0.06
#: A wake that holds this share more than was put down to it has another activity riding on it.
RIDDEN = 0.02
#: The scatter of the usual wakes reaches this many median absolute deviations: about 4 sigma.
VARIANT_DEVIATIONS = 6.0
#: A log line is stamped when it reaches the computer, and so cannot be placed better than this.
LOG_TIMING_S = 0.01
#: A line in the last part of a stage announces the next.
ANNOUNCING_SHARE = 0.1
#: A digital line goes with a stage if it is high for this share of it.
LINE_HIGH_SHARE = 0.8
#: An alignment counts changes. A length or a level that moved by this share is one, and each factor of e adds that
#: much. A new stage costs more than one change, and less than two.
ONE_CHANGE = 0.1
SIZE_COST = 0.25
NEW_STAGE_COST = 1.4
#: Two sides may be cut differently where a cut was only just worth making. That costs less than a change.
RECUT_COST = 0.45
#: Stages may be joined if that misplaces no more than this share of the wake's charge.
JOINED_CHARGE = 3 * STAGE_CHARGE
#: A stage that both sides have is at most this many times as uneven on one. Higher pulses in a train give less.
ROUGHER_STAGE = 2.0
#: Stages only handed charge to one another if all their changes add up to less than this share of the largest.
HANDED_OVER = 0.3
#: A small stage is unchanged if it cannot have moved the wake by this share.
SLIGHT_CHANGE = 0.02
#: Between two lone wakes, a stage that differs by this share is pointed out, though it may be chance.
NOTABLE_CHANGE = 0.2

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
#: A steady current below this is a device asleep, whose wakes may not have come yet. A running processor takes more.
ASLEEP_A = 0.4e-3
#: A retry costs at most this many typical wakes.
RETRY_COST = 5.0
#: Two wakes whose charge and peak agree within this share are the same code running.
SAME_WORK = 0.2
#: Wakes that differ by more than this share, tenfold, in both peak and charge, have nothing in common.
AKIN = 0.9
#: Two runs' activities are one if they agree in one of three ways, each to within these natural logarithms: in charge
#: and roughly in peak, in the rate of a clock, or closely in peak.
LIKE_CHARGE = 0.5
LIKE_PEAK = 0.7
LIKE_RATE = 0.15
SAME_HEIGHT = 0.2
#: A rare wake, as where two others met, is not a routine that comes over seven times as often.
STRAY_RATE = 2.0
#: Runs share a workload if that explains this share of their ups and downs.
SHARED_COURSE = 0.5
#: A run is sure to catch a regular wake in this many periods. One that comes by chance is missed one time in twenty
#: in that many.
SURE_PERIODS = 1.2
SURE_CHANCE_PERIODS = 3
#: Two sides' episodes are of one kind if their floors or their averages lie within this factor.
LIKE_EPISODES = 3.0
#: The runs hold one wake each if what was not repeated takes this share of all their wakes' charge.
LONE_SHARE = 0.9
#: A margin of this many times the tolerance would take dozens of times as many runs to close.
HOPELESS_MARGIN = 2.5
#: One interval shows nothing of the next. Timers in real firmware vary by less than this share.
LONE_INTERVAL_SPREAD = 0.3
#: A floor that rises by less than this has a leak. A peripheral or a clock takes more.
LEAK_A = 30e-6
#: A part beside the cause is mentioned if it changed by this many times its margin, since there are several. A peak
#: is unchanged within that share.
MENTION_MARGINS = 1.3
UNCHANGED_PEAK = 0.02
#: Runs get a warning if their sample rates differ by this factor, or their voltages by these shares: on a bench, and
#: on mains.
UNLIKE_RATES = 3
UNLIKE_VOLTAGE = 0.02
UNLIKE_MAINS = 0.1
#: A steady load that falls by this factor may be dead, unless the meter still shows more than its offset.
DEATH_FACTOR = 200
#: A wake that comes within this share of a period after another belongs to that one's cycle.
SAME_CYCLE = 0.7
#: A retry does what the wake does, so its peak is within this factor of that one's.
RETRY_LIKE_PEAK = 2.0
#: Retries rose if chance would give so many this seldom, and may have if it would give them this seldom.
RETRIES_ROSE = 0.01
RETRIES_MAY_HAVE_RISEN = 0.05
#: Each side's retries must cost alike to within this factor, or their count is not the whole story.
RETRY_LIKE_COST = 1.5
#: Bumps that are lower than a running processor, and add less than this share to the floor, are no wakes.
FAINT_WAKES = 0.2

# A bench's history

#: From this many comparable runs on, their scatter replaces every allowance.
HISTORY_RUNS = 8
#: Runs that jump by this many times as much as others agree were changed, and show no scatter. Noise alone leaves
#: such a gap in one history of a hundred, and a real modem's nights leave one of six.
CHANGED_FIRMWARE = 10.0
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
#: A run this many bands high is a regression of its own, and no evidence of a small shift.
FAR_BANDS = 2.5
#: A run is noisier than the history, as a shorter one is, if its own error is this many times theirs.
NOISIER_RUN = 2.0
#: A value counts for no more than this many standard deviations from its neighbours, as in Huber's estimator.
ODD_SIGMAS = 2.5
#: Two small steps may be a regression and its fix.
WANDERING_STEPS = 3
#: Steps of two parts that begin within this many runs of each other are one change.
SAME_STEP = 2

# Readings that cannot be true

#: With less of the time than this covered, the gaps may hide what matters.
LEAST_COVERAGE = 0.9
#: False readings spoil a figure once they hold this share of the charge. One inrush sample does not.
FALSE_SHARE = 0.01
#: A flat top is a clip if it holds this share of the time.
CLIPPED_SHARE = 0.005
#: A floor is clearly negative below this. A PPK2's zero is good to 0.2 µA.
NEGATIVE_FLOOR_A = 0.5e-6
#: A flat top holds at least this many samples, and this many times as many as any value near it. Near is from that
#: share of it on.
FEWEST_AT_TOP = 10
NEAR_TOP = 0.8
#: A wrapped peak lands far below zero, by at least this share of the highest reading. Ringing is too brief to count.
WRAPPED_DEPTH = 0.25
#: A negative reading that wrapped is this many times any true one, with nothing between.
WRAPPED_LEAP = 20.0
#: The floor's noise reaches zero if its lowest reading is under this share of the median.
NEAR_ZERO = 0.2
#: What an open circuit reads on a meter like the PPK2, with room to spare; and on one that resolves nanoamps.
OPEN_CIRCUIT_A = 0.3e-6
OPEN_CIRCUIT_FINE_A = 5e-9
#: No processor runs below this voltage.
UNPOWERED_V = 0.3
