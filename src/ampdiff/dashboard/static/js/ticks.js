// Where an axis puts its labels.

export function multiples(step, from, to, origin = 0) {
  const first = Math.ceil((from + origin) / step - 1e-9);
  const last = Math.floor((to + origin) / step + 1e-9);
  return Array.from({length: Math.max(last - first + 1, 0)}, (_, n) => (first + n) * step - origin);
}

/** About `count` round values between the two. */
export function roundTicks([from, to], count) {
  const rough = (to - from) / Math.max(count, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map(factor => factor * decade).find(size => size >= rough);
  return multiples(step, from, to);
}

export function logTicks(bottom, top) {
  const decades = multiples(1, Math.log10(bottom) - 1, Math.log10(top)).map(power => 10 ** power);
  const within = factors =>
    decades.flatMap(size => factors.map(n => n * size)).filter(v => v >= bottom && v <= top);
  return [[1], [1, 2, 5]].map(within).find(ticks => ticks.length >= 3) ?? within([1, 2, 3, 4, 5, 6, 7, 8, 9]);
}
