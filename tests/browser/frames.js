// Without a GPU, tiling and painting a map costs more than all the rest of a page. So a page gets one
// animation frame, in which MapLibre loads its style, and no more until a test calls `draw_map`.
// The camera, the controls and the markers that are elements all work without frames.
{
  const request = window.requestAnimationFrame;
  const held = new Map();
  let [isFirstFrame, lastId] = [true, 0];

  const runHeld = (time) => {
    const callbacks = [...held.values()];
    held.clear();
    for (const callback of callbacks) callback(time);
  };
  window.requestAnimationFrame = (callback) => {
    held.set(++lastId, callback);
    if (isFirstFrame) request(runHeld);
    isFirstFrame = false;
    return lastId;
  };
  window.cancelAnimationFrame = (id) => held.delete(id);

  // MapLibre paints at once when its container is resized, so that waits for a frame too.
  window.ResizeObserver = class extends ResizeObserver {
    constructor(callback) {
      let isFirst = true;
      super((entries) => {
        const isMap = entries[0].target.classList.contains("maplibregl-map");
        if (isMap && !isFirst) held.set("resize", () => callback(entries));
        else callback(entries);
        isFirst = false;
      });
    }
  };

  // Frames are far apart, so that whatever loads meanwhile is painted at once.
  window.runFrames = async () => {
    do {
      await new Promise((resolve) => request((time) => resolve(runHeld(time))));
      await new Promise((resolve) => setTimeout(resolve, 500));
    } while (held.size > 0);
  };
}
