# Each question is asked only where the channel and the noise leave its answer audible. The gaps
# between the bins keep the answers far enough apart to be heard.

frequency_band:
  ask: Around which frequency is the signal in this underwater clip centred?
  value: center_hz
  unless: &faint {snr_db: {below: 5}}
  bins:
    Between 300 and 1,200 Hz: [300, 1200]
    Between 2,000 and 3,000 Hz: [2000, 3000]
    Between 5,000 and 7,500 Hz: [5000, 7500]

pulse_length:
  ask: How long does the sonar pulse in this underwater clip last?
  value: signal_s
  about_time: true
  where: {l2: pulse}
  unless: *faint
  bins:
    Less than 1.5 seconds: [0.1, 1.5]
    At least 3 seconds: [3, null]

repetition:
  ask: Is the signal in this underwater clip sent as one pulse, or as many short tones in a row?
  value: symbol_count
  where: {l3: [CW, LFM, HFM, 2FSK, 4FSK]}
  unless:
    snr_db: {below: 5}
    modulation_index: {below: 2}  # closer tones run together
    symbol_rate_baud: {from: 60}  # echoes smear faster symbols into a hiss
  bins:
    One unbroken pulse, steady or gliding: [1, 2]
    Many short tones, one after another: [50, null]

sweep_direction:
  ask: Does the frequency of the sweep in this underwater clip rise or fall?
  value: upward
  where: {l3: [LFM, HFM], signal_s: {from: 0.3}, bandwidth_hz: {from: 100}}
  unless: *faint
  choices:
    It rises: true
    It falls: false

symbol_rate:
  ask: How many symbols a second does the phase-keyed signal in this underwater clip send?
  value: symbol_rate_baud
  where: {l3: [BPSK, QPSK]}
  unless: *faint
  bins:
    Fewer than 200: [25, 200]
    At least 600: [600, null]

number_of_tones:
  ask: Between how many tones does the signal in this underwater clip switch?
  value: tone_count
  where: {l3: [2FSK, 4FSK]}
  unless:
    snr_db: {below: 5}
    modulation_index: {below: 2}
  choices:
    Two: 2
    Four: 4

modulation_rate:
  ask: >-
    The ship noise in this underwater clip throbs with each turn of the propeller, and faster with
    each blade. How many turns a second does the propeller make?
  value: shaft_rate_hz
  where: {l3: [cargo, cruise, fishing, warship]}  # the underwater vehicle hardly throbs
  unless: *faint
  bins:
    Fewer than 4: [1, 4]
    At least 8: [8, null]
