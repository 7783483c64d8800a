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

  let timer;
  window.resumeFrames = () => {
    timer ??= setInterval(() => held.size > 0 && request(runHeld), 250);
  };
}
