// Unseeded: real processes would not replay a seed, so the logs of a failed run are its evidence.

export const between = (low, high) => low + Math.random() * (high - low);
export const oneIn = (count) => Math.random() * count < 1;
export const pick = (items) => items[Math.floor(Math.random() * items.length)];

export function shuffled(items) {
  const drawn = items.map((item) => ({ item, lot: Math.random() }));
  return drawn.sort((a, b) => a.lot - b.lot).map(({ item }) => item);
}
