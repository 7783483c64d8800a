import "../styles/site.css";

import { mountSettingsPage } from "../pages/settings";
import { mountSourcesPage } from "../pages/sources";
import { mountWatchPage } from "../pages/watch";
import { mountZonesPage } from "../pages/zones";
import { mountAppearanceControls } from "../shared/preferences";
import { mountSignOut } from "../shared/sign-out";

mountAppearanceControls();
mountSignOut();
if (document.body.dataset.page === "sources") mountSourcesPage();
if (document.body.dataset.page === "settings") mountSettingsPage();
if (document.body.dataset.page?.startsWith("watch/")) mountWatchPage();
if (document.body.dataset.page?.startsWith("zones/")) mountZonesPage();
