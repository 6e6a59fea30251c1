// @ts-check
// Reverses `pack` in _packing.py.

const HOLE = -(2 ** 31);

/** @param {string} text */
async function inflate(text) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Gives a function from a series' number to its values.
 * @param {import("report/data.js").Packed} packed
 * @returns {Promise<(number: number) => Float64Array>}
 */
export async function unpack({ blocks, ends, stepsPerUnit }) {
  const values = new Float64Array(ends.at(-1) ?? 0);
  let filled = 0;
  for (const bytes of await Promise.all(blocks.map(inflate))) {
    const n = bytes.length / 4;
    for (let i = 0, steps = 0; i < n; i++) {
      const change = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
      steps = (steps + change) | 0;
      values[filled++] = steps === HOLE ? NaN : steps / stepsPerUnit;
    }
  }
  return (number) => values.subarray(ends[number - 1] ?? 0, ends[number]);
}
