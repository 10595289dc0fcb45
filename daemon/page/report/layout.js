// Lays a graph out like lines of music: it flows left to right in lanes, and wraps into bands.
//
// An entry stands one rank past the last entry that feeds it, and keeps its lane free until the
// rank of its last reader. So an edge runs along its source's lane, and never crosses a node.

/**
 * @typedef {object} Place
 * @property {Entry} entry
 * @property {Place[]} sources
 * @property {number} rank
 * @property {number} lane
 * @property {number} until The first rank at which its lane is free again.
 */

/**
 * @param {Entry[]} entries In order, as readEntries gives them.
 * @returns {Place[]} By rank.
 */
export function place(entries) {
  /** @type {Place[]} */
  const places = [];
  for (const entry of entries) {
    const sources = entry.after.flatMap((source) => places[source.index] ?? []);
    const rank = sources.reduce((most, source) => Math.max(most, source.rank + 1), 0);
    for (const source of sources) source.until = Math.max(source.until, rank);
    places.push({ entry, sources, rank, lane: 0, until: rank + 1 });
  }
  /** @type {number[]} */
  const freeFrom = [];
  for (const each of places.sort((a, b) => a.rank - b.rank)) {
    const inherited = each.sources.map((source) => source.lane).sort((a, b) => a - b);
    const lane =
      inherited.find((own) => freeFrom[own] <= each.rank) ?? freeFrom.findIndex((rank) => rank <= each.rank);
    each.lane = lane < 0 ? freeFrom.length : lane;
    freeFrom[each.lane] = each.until;
  }
  return places;
}

/**
 * Gives places their centres, and draws every edge as one SVG path.
 * @param {Place[]} places
 * @param {number} width
 * @param {{width: number, stepX: number, stepY: number}} cell A node's width, and the least spacing.
 */
export function wrap(places, width, cell) {
  const columns = Math.max(Math.floor(width / cell.stepX), 1);
  const stepX = width / columns;
  const bandOf = (/** @type {number} */ rank) => Math.floor(rank / columns);

  /** @type {number[]} */
  const lanes = [];
  for (const { rank, until, lane } of places)
    for (let band = bandOf(rank); band <= bandOf(until - 1); band++)
      lanes[band] = Math.max(lanes[band] ?? 0, lane + 1);
  for (const { rank, sources } of places)
    for (const { lane } of sources) lanes[bandOf(rank)] = Math.max(lanes[bandOf(rank)], lane + 1);
  const tops = [4];
  for (const used of lanes) tops.push(tops[tops.length - 1] + used * cell.stepY + 14);

  const x = (/** @type {number} */ rank) => ((rank % columns) + 0.5) * stepX;
  /** @type {(band: number, lane: number) => number} */
  const y = (band, lane) => tops[band] + (lane + 0.5) * cell.stepY;
  const reach = (/** @type {Place} */ { entry }) => (entry.state === "join" ? 0 : cell.width / 2);

  let edges = "";
  for (const each of places) {
    const { rank, until, lane } = each;
    for (let band = bandOf(rank); band <= bandOf(until - 1); band++) {
      const from = band === bandOf(rank) ? x(rank) : 0;
      const to = band === bandOf(until - 1) ? x(until - 1) + cell.width / 2 : width;
      if (until > rank + 1) edges += `M${from} ${y(band, lane)}H${to}`;
    }
    for (const source of each.sources) {
      const band = bandOf(rank);
      const wraps = rank % columns === 0;
      const left = wraps ? 0 : x(rank - 1) + cell.width / 2;
      const right = x(rank) - reach(each);
      const [from, to, middle] = [y(band, source.lane), y(band, lane), (left + right) / 2];
      edges += `M${x(rank - 1)} ${y(bandOf(rank - 1), source.lane)}H${wraps ? width : left}`;
      edges += `M${left} ${from}C${middle} ${from} ${middle} ${to} ${right} ${to}`;
    }
  }
  const nodes = places.map(({ entry, rank, lane }) => ({ entry, x: x(rank), y: y(bandOf(rank), lane) }));
  return { nodes, edges, height: tops[tops.length - 1] - 10 };
}
