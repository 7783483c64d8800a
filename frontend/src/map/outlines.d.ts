/** Facts about the bundled outlines, which `scripts/outlines.js` supplies during the build. */
declare module "virtual:outlines" {
  export const MAX_TILE_ZOOM: number;
  export const COUNTRIES: {
    id: string;
    name: string;
    label_lon: number;
    label_lat: number;
    label_rank: number;
  }[];
}
