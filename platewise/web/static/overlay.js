// Paints the model's coarse grids over the photo.

const SIDE = 720;

const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

// For each pixel along one axis, the four nearest cells and their cubic B-spline weights.
function taps(pixels, cells) {
  return Array.from({ length: pixels }, (_, pixel) => {
    const at = ((pixel + 0.5) / pixels) * cells - 0.5;
    const first = Math.floor(at) - 1;
    return [0, 1, 2, 3].map((step) => {
      const d = Math.abs(at - first - step);
      const weight = d < 1 ? 2 / 3 - d * d + d ** 3 / 2 : (2 - d) ** 3 / 6;
      return [Math.min(cells - 1, Math.max(0, first + step)), weight];
    });
  });
}

function enlarge(grid, { width, height }) {
  const across = taps(width, grid[0].length);
  const rows = grid.map((row) =>
    across.map((cells) => cells.reduce((sum, [cell, weight]) => sum + row[cell] * weight, 0)));
  const field = new Float32Array(width * height);
  taps(height, grid.length).forEach((cells, y) => {
    for (const [cell, weight] of cells) {
      for (let x = 0; x < width; x++) field[y * width + x] += rows[cell][x] * weight;
    }
  });
  return field;
}

export class Overlay {
  #canvas;
  #regions = new WeakMap();

  constructor(canvas) {
    this.#canvas = canvas;
  }

  fit(width, height) {
    const scale = SIDE / Math.max(width, height);
    this.#canvas.width = Math.max(1, Math.round(width * scale));
    this.#canvas.height = Math.max(1, Math.round(height * scale));
  }

  clear() {
    this.#paint(() => {});
  }

  // Tints each food in its colour. With one in focus, the rest of the photo is dimmed instead.
  foods(foodMap, colours, focus = null) {
    if (!this.#regions.has(foodMap)) this.#regions.set(foodMap, this.#divide(foodMap));
    const { owner, lead } = this.#regions.get(foodMap);
    const palette = colours.map(rgb);
    this.#paint((pixels) => owner.forEach((food, at) => {
      const outline = Math.max(0, Math.min(1, (0.11 - lead[at]) / 0.035));
      if (focus !== null && food !== focus) {
        pixels[4 * at + 3] = 150;
      } else if (food >= 0) {
        const fill = focus === null ? 80 : 0;
        pixels.set(palette[food], 4 * at);
        pixels[4 * at + 3] = fill + (255 - fill) * outline;
      }
    }));
  }

  heat(grid, colours) {
    const field = enlarge(grid, this.#canvas);
    const most = field.reduce((a, b) => Math.max(a, b), 1e-9);
    const stops = colours.map(rgb);
    this.#paint((pixels) => field.forEach((value, at) => {
      const level = Math.max(0, value / most) * (stops.length - 1);
      const low = Math.min(Math.floor(level), stops.length - 2);
      for (let c = 0; c < 3; c++) {
        pixels[4 * at + c] = stops[low][c] + (stops[low + 1][c] - stops[low][c]) * (level - low);
      }
      pixels[4 * at + 3] = 165;
    }));
  }

  // Each pixel's food, and by how much it leads the next, which is small only along a border.
  #divide(foodMap) {
    const size = this.#canvas.width * this.#canvas.height;
    const owner = new Int16Array(size);
    const best = new Float32Array(size);
    const lead = new Float32Array(size);
    for (const food of new Set(foodMap.flat())) {
      // Food counts for more than background, so that a lone cell survives the smoothing.
      const strength = food < 0 ? 0.6 : 1;
      const mask = foodMap.map((row) => row.map((cell) => (cell === food ? strength : 0)));
      enlarge(mask, this.#canvas).forEach((value, at) => {
        if (value > best[at]) {
          lead[at] = value - best[at];
          best[at] = value;
          owner[at] = food;
        } else {
          lead[at] = Math.min(lead[at], best[at] - value);
        }
      });
    }
    return { owner, lead };
  }

  #paint(fill) {
    const image = new ImageData(this.#canvas.width, this.#canvas.height);
    fill(image.data);
    this.#canvas.getContext("2d").putImageData(image, 0, 0);
  }
}
