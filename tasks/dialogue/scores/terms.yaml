# The paper's term inventory. `name` marks a term that only spells out the class.
- leaves: [CW, LFM, HFM, 2FSK, 4FSK, BPSK, QPSK, OFDM, cargo, cruise, fishing, warship, underwater_target]
  terms: [narrowband, narrowband structure]
- leaves: [CW]
  name: continuous wave
  terms: [stable single-frequency tone, unchanging frequency, single-frequency, single tone,
          steady frequency, unmodulated, fixed frequency, constant frequency]
- leaves: [LFM, HFM]
  terms: [chirp]
- leaves: [LFM]
  name: linear frequency modulation
  terms: [straight time-frequency trajectory, constant sweep rate, linear chirp, linear sweep,
          linear upsweep, linear downsweep, frequency increases linearly with time,
          frequency decreases linearly with time, frequency ramp]
- leaves: [HFM]
  name: hyperbolic frequency modulation
  terms: [curved time-frequency trajectory, time-varying sweep rate, hyperbolic chirp,
          hyperbolic sweep, nonlinear sweep, nonlinear upsweep, nonlinear downsweep,
          nonlinear chirp, frequency increases nonlinearly with time,
          frequency decreases nonlinearly with time]
- leaves: [2FSK, 4FSK]
  terms: [symbol-wise frequency switching, frequency switching]
- leaves: [2FSK]
  name: binary frequency-shift keying
  short_name: binary FSK
  terms: [two discrete frequency states, two frequency states]
- leaves: [4FSK]
  name: quaternary frequency-shift keying
  short_name: quaternary FSK
  terms: [four discrete frequency states, four frequency states, multi-level FSK]
- leaves: [BPSK, QPSK]
  terms: [symbol-wise phase-state transitions, phase reversal, phase flip, phase inversion,
          approximately 180-degree phase transitions]
- leaves: [BPSK]
  name: binary phase-shift keying
  short_name: binary PSK
  terms: [two phase states, binary phase]
- leaves: [QPSK]
  name: quadrature phase-shift keying
  short_name: quadrature PSK
  terms: [four phase states, four-phase, quadrature modulation]
- leaves: [OFDM]
  name: orthogonal frequency-division multiplexing
  terms: [simultaneous multicarrier structure, regularly spaced subcarriers, subcarriers,
          multi-carrier, orthogonal carriers, multiple subcarriers, dense carriers]
- leaves: [cargo, cruise, fishing, warship, underwater_target]
  terms: [broadband-plus-tonal vessel noise, discrete machinery tonal components,
          periodic propeller-related modulation, weak periodic propeller-related modulation,
          low-frequency tonal structure,
          tonal components concentrated in the low-frequency band,
          tonal components spread across the low-to-mid-frequency band,
          tonal components spanning a broad frequency range,
          sparse discrete tonal structure, moderate-density discrete tonal structure,
          dense discrete tonal structure, shaft-rate-related harmonic lines,
          blade-rate-related harmonic lines, shaft- and blade-rate-related harmonic lines,
          mechanical tonal components without a dominant harmonic family,
          weak periodic amplitude modulation, moderate periodic amplitude modulation,
          strong periodic amplitude modulation]
- {leaves: [cargo], name: cargo vessel}
- {leaves: [cruise], name: cruise ship}
- {leaves: [fishing], name: fishing vessel}
- {leaves: [warship], name: naval vessel}
- {leaves: [underwater_target], name: underwater vehicle}
