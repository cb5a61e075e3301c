// Where a time lies along the chart: in proportion, or with waits squeezed so that bursts can be read.

/* exported firstWhere, Axis */

/**
 * The position of the first item that passes, in a list where all later ones pass too.
 * @template T
 * @param {T[]} list
 * @param {(item: T) => boolean} passes
 * @returns {number}
 */
function firstWhere(list, passes) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Places are in a unit that makes a millisecond 1 wide where nothing is squeezed. */
class Axis {
  /**
   * @param {number} end
   * @param {number[] | null} moments in order. Given these, each wait between two is squeezed
   */
  constructor(end, moments) {
    this.times = [...new Set([0, ...(moments ?? []), end, end + 0.001])];
    this.places = [0];
    for (let knot = 1; knot < this.times.length; knot++) {
      const milliseconds = (this.times[knot] - this.times[knot - 1]) * 1000;
      this.places.push(this.places[knot - 1] + (moments ? Math.log2(1 + milliseconds) : milliseconds));
    }
    this.length = this.places[this.places.length - 1];
  }

  /** @type {(value: number, from: number[], to: number[]) => number} */
  static #convert(value, from, to) {
    const next = Math.max(1, Math.min(firstWhere(from, (knot) => knot > value), from.length - 1));
    const share = (value - from[next - 1]) / (from[next] - from[next - 1]);
    return to[next - 1] + share * (to[next] - to[next - 1]);
  }

  /** @type {(at: number) => number} */
  placeOf(at) {
    return Axis.#convert(at, this.times, this.places);
  }

  /** @type {(place: number) => number} */
  timeAt(place) {
    return Axis.#convert(place, this.places, this.times);
  }
}
